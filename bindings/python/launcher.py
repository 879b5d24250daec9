#!/usr/bin/env python
"""Starts the `tileseg` program, which pip installs inside the package."""

import importlib.metadata
import os
import signal
import sys

program = importlib.metadata.distribution("tileseg").locate_file("tileseg/bin/tileseg")
signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program inherits that
os.execv(str(program), ["tileseg", *sys.argv[1:]])
