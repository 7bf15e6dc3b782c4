"""Rows on a GPU, through the Array API standard. One code serves CuPy and PyTorch."""
