"""From equations to loop nests and buffers. Knows vector widths, and nothing of LLVM."""
