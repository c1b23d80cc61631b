#!/usr/bin/env python
"""The same program as `approval-console`."""

from console.cli import main

if __name__ == "__main__":
    main()
