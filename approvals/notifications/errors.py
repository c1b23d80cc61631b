class Undelivered(Exception):
    """Why an attempt failed, in words that hold no secret."""

    def __init__(self, cause: str, retry_after: int = 0, is_gone: bool = False) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.is_gone = is_gone
