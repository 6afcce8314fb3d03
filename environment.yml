name: vidlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - ffmpeg
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .[notebooks,export,ray,dev]
