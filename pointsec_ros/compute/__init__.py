"""Devices, threads, graphs, and the kernels for CPU and GPU."""
