"""What the tests share: a real console process, clients for it, and scripted agents."""
