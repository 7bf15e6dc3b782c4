"""Approximations for many rows: cells for a narrow kernel, and low rank for a wide one."""
