"""Torch Clinic in one command. It installs what it needs into .venv the first time.

python run.py            open the course in JupyterLab
python run.py test       lint, types and tests; --changed runs fewer, --slow runs more
python run.py gpu        all that needs an NVIDIA GPU, with a report to send
python run.py ARGS...    torchclinic ARGS...
"""

# Any Python can parse this file, so that an old one gets as far as the message.
import os
import sys

if sys.version_info < (3, 11):
    sys.exit(
        "Torch Clinic needs Python 3.11 or later, and this is Python %d.%d. "
        "Install a newer one from python.org and run this command with it." % sys.version_info[:2]
    )

if __name__ == "__main__":
    sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "scripts"))
    from launcher import main

    sys.exit(main(sys.argv[1:], usage=__doc__))
