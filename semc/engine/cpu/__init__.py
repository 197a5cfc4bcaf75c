"""The CPU kernels: LLVM vector code, one batch row to a lane, generated through llvmlite."""
