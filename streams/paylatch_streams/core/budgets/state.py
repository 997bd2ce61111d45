"""What has been spent or reserved in the present day and month."""

from msgspec import field

from paylatch_streams.core.tables import Row


class Window(Row):
    """The total booked in the latest window. Time never goes back, so no earlier one matters."""

    name: str = ""
    booked_minor: int = 0

    def booked_in(self, name: str) -> int:
        return self.booked_minor if name <= self.name else 0

    def book(self, name: str, amount_minor: int) -> None:
        self.booked_minor = self.booked_in(name) + amount_minor
        self.name = max(self.name, name)

    def release(self, name: str, amount_minor: int) -> None:
        if name == self.name:
            self.booked_minor -= amount_minor


class Spend(Row):
    """Totals in one currency.

    A reservation counts against the window in which it is due, and from then on against whichever
    is current.
    """

    day: Window
    month: Window
    reserved_minor: int = 0  # For payments without a due date.
    due_by_day: dict[str, int] = field(default_factory=dict)  # Reserved for those with one.
    settled_count: int = 0
    settled_mean_minor: int = 0
    open_count: int = 0  # Kept for an agent, and not for the whole account.
    lost_by_day: dict[str, int] | None = None  # What a restore lost. `Account.spend_of` adds it.

    @classmethod
    def nothing(cls) -> "Spend":
        return cls(Window(), Window())

    def reserve(self, due_day: str | None, amount_minor: int) -> None:
        if due_day is None:
            self.reserved_minor += amount_minor
        elif total_minor := self.due_by_day.pop(due_day, 0) + amount_minor:
            self.due_by_day[due_day] = total_minor

    def reserved_in(self, window: str, today: str) -> int:
        """In a day or a month."""
        if not self.due_by_day:
            return self.reserved_minor if today.startswith(window) else 0
        by_day = ((today, self.reserved_minor), *self.due_by_day.items())
        return sum(minor for day, minor in by_day if max(day, today).startswith(window))
