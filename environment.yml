name: vidlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - ffmpeg
  - pip
  - pip:
      - --editable .[notebooks,export,ray,dev]
