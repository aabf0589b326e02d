//! The shape of a function's control flow: an order of its blocks, its loops, and how often each block runs.
