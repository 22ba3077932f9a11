"""Takes one job at a time. Put your own queue in `ask`, and your own work in `work`."""
import json, os, time, urllib.request

from lease import gate, lease


def ask(action):
    with urllib.request.urlopen(f"{os.environ['QUEUE_URL']}/{action}", data=b"", timeout=300) as reply:
        return json.load(reply)


def work(job):
    time.sleep(job["seconds"])


while True:
    # No lease is held while waiting, or the instance would never look idle.
    job = gate() == "open" and ask("take")
    if not job:
        time.sleep(1)
        continue
    with lease("python-job") as admitted:
        if admitted:
            work(job)
        ask(f"{'finish' if admitted else 'give-back'}/{job['id']}")
