"""`torchclinic lab`"""

import os
import socket
from argparse import Namespace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from torchclinic.authoring import workspace
from torchclinic.classroom import outputs
from torchclinic.errors import ClinicError


def run(arguments: Namespace) -> int:
    folder = (arguments.dir or workspace.default_folder()).resolve()
    outputs.expect_free(folder)
    print(*workspace.update(folder), f"Your workspace is {folder}", sep="\n")
    if arguments.port:
        _expect_free(arguments.port)
    _serve(folder, arguments.port, open_browser=not arguments.no_browser)
    return 0


def _expect_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise ClinicError(
            f"Port {port} is in use or not allowed. Choose another, or leave --port out."
        ) from error


def _without_distractions(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    hidden = ["@jupyter/nbgrader", "@jupyterlab/apputils-extension:announcements"]
    return {**page, "disabledExtensions": [*page.get("disabledExtensions", []), *hidden]}


def _serve(folder: Path, port: int | None, *, open_browser: bool) -> None:
    # The kernel must be this environment's, even where the user has their own `python3` kernel.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    from jupyter_server.services.kernels.kernelmanager import MappingKernelManager
    from jupyterlab.labapp import LabApp

    page = f"lab/tree/{quote(workspace.notebook_to_open(folder).name)}"
    options = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/{page}",
        f"--LabApp.open_browser={open_browser}",
        f"--ServerApp.open_browser={open_browser}",
        "--ServerApp.use_redirect_file=False",  # sandboxed browsers and WSL cannot open that file
        "--ServerApp.log_level=ERROR",
        "--LabApp.log_level=ERROR",
        "--ServerApp.answer_yes=True",
        "--ServerApp.allow_root=True",  # as in a container
    ]
    # nbgrader's tools are for a class folder. In a workspace they only complain.
    tools = ("assignment_list", "course_list", "formgrader", "validate_assignment")
    options += [
        f"--ServerApp.jpserver_extensions=nbgrader.server_extensions.{t}=False" for t in tools
    ]
    if hasattr(MappingKernelManager, "transport_encryption"):  # newer kernels warn without it
        options.append("--MappingKernelManager.transport_encryption=auto")
    if port:
        options += [f"--ServerApp.port={port}", "--ServerApp.port_retries=0"]
    server = LabApp.initialize_server(argv=options)
    server.web_app.settings["page_config_hook"] = _without_distractions
    # Without a browser, Jupyter would print three more addresses above ours.
    server.log.addFilter(lambda record: "To access the server" not in record.getMessage())
    token = server.identity_provider.token
    url = f"{server.connection_url}{page}{f'?token={token}' if token else ''}"
    server.io_loop.add_callback(print, f"The course is at {url}\nPress Ctrl+C here to stop.")
    server.start()
