"""How hard this computer is working."""

import time

import psutil

from inglenook.hardware.machine import READING_ERRORS


def on_battery() -> bool:
    try:
        battery = psutil.sensors_battery()
    except READING_ERRORS:
        return False
    return battery is not None and battery.power_plugged is False


class LoadMeter:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def read(self) -> float | None:
        """Return the CPU's load from 0 to 1 since the last call, if known."""
        try:
            times = psutil.cpu_times()._asdict()
        except READING_ERRORS:
            return None
        total = sum(seconds for name, seconds in times.items() if not name.startswith("guest"))
        now = total, times["idle"] + times.get("iowait", 0)
        total, idle = (new - old for new, old in zip(now, self._last or now, strict=True))
        self._last = now
        return min(1, max(0, 1 - idle / total)) if total else 0


def _disturbs_timing(working_cores: float) -> bool:
    return working_cores > max(0.3, (psutil.cpu_count() or 1) / 10)


def is_quiet() -> bool:
    """Watch the whole computer for a tenth of a second. This process counts too, as it would for a child's timing."""
    meter = LoadMeter()
    meter.read()
    time.sleep(0.1)
    share = meter.read() or 0
    return share < 0.2 and not _disturbs_timing(share * (psutil.cpu_count() or 1))


class OtherPrograms:
    """How hard other programs have worked since this was made."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._before_s = self._seconds()

    @staticmethod
    def _seconds() -> float:
        try:
            spent = psutil.cpu_times()
        except READING_ERRORS:
            return 0
        return spent.user + spent.system + getattr(spent, "nice", 0) - time.process_time()

    def were_busy(self) -> bool:
        cores = (self._seconds() - self._before_s) / max(1e-3, time.monotonic() - self._began)
        return _disturbs_timing(cores)
