"""A small RTSP camera on loopback: H.264 in RTP, interleaved on the TCP connection."""

import base64
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av


@contextmanager
def camera(path, visits, reset):
    """Plays a raw H.264 file to each of its first `visits` clients, and hangs up. Later clients get nothing."""
    with av.open(path) as file:
        frames = [re.split(b"\0?\0\0\1", bytes(packet))[1:] for packet in file.demux(video=0) if packet.size]
    sets = ",".join(base64.b64encode(unit).decode() for unit in frames[0] if unit[0] & 31 in (7, 8))
    description = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={sets}\r\na=control:track\r\n"
    )
    served = []

    class Handler(StreamRequestHandler):
        def handle(self):
            served.append(1)
            with suppress(ConnectionError):
                while len(served) <= visits and (request := b"".join(iter(self.line, b"")).decode()):
                    body = description * request.startswith("DESCRIBE")
                    headers = f"CSeq: {re.search(r'CSeq: (.*)', request)[1].strip()}\r\nSession: 1\r\n"
                    headers += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * request.startswith("SETUP")
                    self.wfile.write(f"RTSP/1.0 200 OK\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                    if request.startswith("PLAY"):
                        return self.play()

        def line(self):
            return b"" if (line := self.rfile.readline()) == b"\r\n" else line

        def play(self):
            units = [(number, unit, unit is each[-1]) for number, each in enumerate(frames) for unit in each]
            for count, (number, unit, last) in enumerate(units):
                packet = struct.pack(">BBHII", 128, 96 | 128 * last, count, 3000 * number, 1) + unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
                time.sleep(last / 30)
            if reset:
                self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.rfile.close(), self.request.close()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"rtsp://admin:hunter2@127.0.0.1:{server.server_address[1]}/stream"
        finally:
            server.shutdown()
