"""Every form of `X`, as blocks of items."""
