"""The checks behind both the live diagnostics and `edrnet doctor`."""
