"""Reading and writing video files."""

from vidlab.video.files import find_videos
from vidlab.video.reader import Video, default_decoder
from vidlab.video.writer import write_video

__all__ = ["Video", "default_decoder", "find_videos", "write_video"]
