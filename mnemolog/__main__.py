"""`python -P -m mnemolog`, for hosts that need the interpreter's full path."""

from importlib import import_module

raise SystemExit(import_module("cli.main").main())
