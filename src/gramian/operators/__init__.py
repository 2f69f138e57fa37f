"""Kernel matrices as blocks and products, computed or kept within a memory budget."""
