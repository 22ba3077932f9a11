"""Work leases with the standard library alone. The container needs only the folder /run/scale-in-lease."""
import contextlib, os, pathlib, threading, time, uuid

FOLDER = pathlib.Path(os.environ.get("SCALE_IN_LEASE_ROOT", "") + "/run/scale-in-lease")


def gate():
    """Returns "open", "draining" or "closed", or None while nothing would protect a job."""
    with contextlib.suppress(FileNotFoundError):
        state, until = (FOLDER / "gate").read_text().split()
        return state if int(until) > time.time() else None


@contextlib.contextmanager
def lease(name):
    """Holds a lease until the block ends, and yields whether the job may start."""
    key, ended = uuid.uuid4().hex, threading.Event()
    draft, file = FOLDER / "leases" / key, FOLDER / "leases" / f"{name}#{key}"

    def renew():
        draft.touch()
        os.utime(draft, (time.time() + 600,) * 2)
        draft.rename(file)

    def keep():
        while not ended.wait(60):
            with contextlib.suppress(OSError):  # The next try still comes in time.
                renew()
        file.unlink(missing_ok=True)

    renew()
    threading.Thread(target=keep).start()
    try:
        yield gate() in ("open", "draining")  # The lease comes first, so the agent sees it or we see the closed gate.
    finally:
        ended.set()
