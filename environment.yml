# The environment of `snakemake --use-conda`. PyTorch comes from PyPI with no build suffix, so that
# a machine with a GPU gets a CUDA build.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - higher==0.2.1
      - jinja2==3.1.6
      - jsonschema==4.26.0
      - markdown-it-py==4.4.0
      - matplotlib==3.11.2
      - miditok==3.1.0
      - mir_eval==0.8.2
      - music21==10.5.3
      - numpy==2.6.0
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pretty_midi==0.2.11.post0
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - seaborn==0.13.2
      - soundfile==0.14.0
      - soxr==1.2.0
      - symusic==0.6.0
      - threadpoolctl==3.8.0
      - tokenizers==0.23.3
      - torch==2.16.0
