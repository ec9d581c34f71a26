"""The hooks that assistants run, and their worker. All but the worker must start fast."""
