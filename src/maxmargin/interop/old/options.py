"""What the two parameter objects share. Their attributes are the values of a command's flags."""

from typing import Any, ClassVar

from maxmargin._core.public import PublicClass


def print_null(text: Any) -> None:
    """The `print_func` of -q."""


class Options(metaclass=PublicClass):
    _LETTERS: ClassVar[dict[str, str]]
    """The flag of each attribute that simply holds its value."""

    def __init__(self, options: str | list[str] | None = None) -> None:
        self.parse_options(options)

    def parse_options(self, options: str | list[str] | None) -> None:
        """Set every attribute: from these flags, or else to its default.

        Parameters
        ----------
        options : str, list of str or None
            The flags.
        """
        flags = self._parse(options)
        vars(self).update({name: flags[letter] for name, letter in self._LETTERS.items()})
        self.nr_weight, self.nr_fold = len(flags["w"]), flags["v"] or 0
        self.weight_label, self.weight = [*flags["w"]], [*flags["w"].values()]
        self.print_func = print_null if flags["q"] else None
        self._take(flags)

    def set_to_default_values(self) -> None:
        """Set every attribute to its default."""
        self.parse_options(None)

    def _parse(self, options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _take(self, values: dict[str, Any]) -> None:
        """Set the attributes that need more than a flag's value."""
        raise NotImplementedError

    def _flags(self) -> dict[str, Any]:
        """A script may have set any attribute, so they all go through the parser's checks again."""
        words = ["-q"] * bool(self.print_func)
        for name, letter in self._LETTERS.items():
            words += [f"-{letter}", repr(float(getattr(self, name))).removesuffix(".0")]
        for k in range(self.nr_weight):
            words += [f"-w{self.weight_label[k]}", str(self.weight[k])]
        return self._parse(words)

    def __str__(self) -> str:
        return "\n ".join(f"{name}: {value}" for name, value in vars(self).items())
