# conda env create -f environment.yml && conda activate torchclinic && torchclinic lab
name: torchclinic
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch>=2.10
  - torchvision>=0.25
  - beautifulsoup4>=4.12
  - cloudpickle>=3
  - filelock>=3.15.4
  - ipykernel>=6.29
  - jinja2>=3.1
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - jupytext>=1.16
  - matplotlib-base>=3.9
  - nbformat>=5.10
  - nbgrader>=0.9.5,<0.10
  - mistune>=3
  - nh3>=0.2.15
  - numpy>=1.26
  - onnx>=1.17
  - onnxruntime>=1.20
  - onnxscript>=0.5
  - papermill>=2.6
  - psutil>=5.9
  - python-dateutil>=2.8.2
  - rich>=13
  - safetensors>=0.4.3
  - sqlalchemy>=2
  - transformers>=4.56
  - typer  # transformers needs it, and its conda package does not say so
  - pip
  - pip:
      - --editable .
