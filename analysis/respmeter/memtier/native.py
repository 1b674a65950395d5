"""A respmeter-bench command line under construction."""


class NativeLine:
    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.notes: list[str] = []

    def add(self, *words: str | float) -> None:
        self.arguments.extend(map(str, words))

    def note(self, text: str) -> None:
        self.notes.append(text)
