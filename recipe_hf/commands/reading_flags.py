"""The flags of every command that reads recipes."""

import argparse
from dataclasses import fields

from ..data.options import ReadOptions


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8")


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{f.name: getattr(arguments, f.name) for f in fields(ReadOptions) if f.name in arguments})
