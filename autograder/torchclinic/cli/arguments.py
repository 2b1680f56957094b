"""What the command line accepts."""

import argparse
from importlib.metadata import version
from pathlib import Path

from torchclinic.cli import values
from torchclinic.cli.classroom.arguments import add_class_commands
from torchclinic.cli.menu import Menu, Parser, add_chapters, add_drill_options, add_json, add_limits
from torchclinic.settings import DEVICE_VARIABLE, DEVICES


def parser() -> Parser:
    top = Parser(
        prog="torchclinic", description="Learn PyTorch through the mistakes people really make."
    )
    top.add_argument("--version", action="version", version=version("torchclinic"))
    menu = Menu(top)
    _for_learners(menu)
    _for_your_own_code(menu)
    _for_instructors(menu)
    _for_authors(menu)
    return top


def _for_learners(menu: Menu) -> None:
    menu.heading("To study")
    lab = menu.add("lab", "make or update your workspace, and open it in JupyterLab")
    _add_workspace(lab)
    lab.add_argument("--no-browser", action="store_true", help="only print the address")
    lab.add_argument("--port", type=values.port, metavar="N", help="the port to serve on")
    _add_device(lab)

    init = menu.add("init", "make or update a workspace, or reset a case in it")
    _add_workspace(init)
    init.add_argument(
        "--reset", metavar="CASE_OR_CHAPTER", help="restore a case or a chapter, keeping a backup"
    )

    check = menu.add("check", "grade notebooks, or folders of them")
    check.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a notebook or a folder")
    check.add_argument(
        "--every-cell", action="store_true", help="run the lesson even where it is not needed"
    )
    add_limits(check)
    _add_device(check)
    add_json(check)

    drill = menu.add("drill", "write a notebook with a whole program, and faults to find in it")
    where = "default: this folder, or workspace/ in the root of a clone"
    drill.add_argument("dir", nargs="?", type=Path, metavar="DIR", help=where)
    add_drill_options(drill, "those that you have worked on", "drawn")
    drill.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same drill")
    drill.add_argument("--solved", action="store_true", help="write its key instead")
    add_json(drill)

    cases = menu.add("cases", "list the cases, with their ids")
    add_chapters(cases, "default: all")
    add_json(cases)


def _for_your_own_code(menu: Menu) -> None:
    menu.heading("To debug your own code")
    examine = menu.add("examine", "run a training script, and name its silent mistakes")
    examine.add_argument(
        "--steps", type=values.count, metavar="N", help="stop after N optimiser steps"
    )
    examine.add_argument("--sim", action="store_true", help="run it as the command `sim` does")
    add_json(examine)
    _add_script(examine)

    explain = menu.add("explain", "say what is behind a PyTorch error, warning or symptom")
    explain.add_argument("text", nargs="+", metavar="TEXT", help="`-` reads standard input")
    add_json(explain)

    add_json(menu.add("doctor", "describe this install of PyTorch, and name its problems"))

    sim = menu.add("sim", "run a script for CUDA on the simulated accelerator")
    sim.add_argument("--memory", type=values.size, metavar="SIZE", help="default: 8G")
    sim.add_argument(
        "--virtual-time", action="store_true", help="make `time` read the simulated clock"
    )
    _add_script(sim)


def _for_instructors(menu: Menu) -> None:
    menu.heading("To teach")
    add_class_commands(menu.add("class", "set, grade and return a class's homework and exams"))


def _for_authors(menu: Menu) -> None:
    menu.heading("To write exercises")
    pack = Menu(menu.add("pack", "write chapters and checked exercises of your own"), "pack.")
    pack.heading("Commands")
    new = pack.add("new", "make a working pack: one chapter with one case")
    check = pack.add("check", "prove that its checks give the right verdicts")
    check.add_argument("--seeds", type=values.count, default=5, metavar="N", help="default: 5")
    for command in (new, check, pack.add("build", "write its notebooks and executed solutions")):
        command.add_argument("dir", type=Path, metavar="DIR", help="the pack's folder")

    build = menu.add("build", "turn the course's own sources into notebooks and solutions")
    build.add_argument("chapters", nargs="*", metavar="CHAPTER", help="default: all")
    mode = build.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only say whether anything is stale")
    mode.add_argument("--force", action="store_true", help="execute unchanged chapters too")
    mode.add_argument(
        "--repo", metavar="OWNER/NAME", help="only set the Colab links; '' turns them off"
    )


def _add_workspace(command: Parser) -> None:
    where = "the workspace's folder (default: workspace/ in a clone, or else ~/torch-clinic)"
    command.add_argument("dir", nargs="?", type=Path, metavar="DIR", help=where)


def _add_device(command: Parser) -> None:
    command.add_argument(
        "--device", choices=DEVICES, help=f"default: {DEVICE_VARIABLE}, or else auto"
    )


def _add_script(command: Parser) -> None:
    command.add_argument(
        "program", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, and its own arguments"
    )
