"""The project as `approval-console demo` runs it."""
