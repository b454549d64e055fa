"""Fills two gaps of Wine 8. Windows itself needs neither."""

import os
import sys

import psutil

sys.modules["_wmi"] = None  # `platform` then asks the registry instead
os.getppid = psutil.Process().ppid
