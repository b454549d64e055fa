"""Colours that stay apart for colour-blind readers. A fault is always named in words too."""

INK = "#3b4252"
RECURRENT = "#0072b2"
FAULT = "#c8490b"
FILLS = {"input": "#eceff4", "computed": "#dcecf7", "output": "#fbf0cf", "undefined": "#ffffff"}
