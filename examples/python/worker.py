"""A worker on the standard library alone. With RUNFEED_URL and RUNFEED_KEY set:
    python3 worker.py           starts a run, and exits at its approval
    python3 worker.py RUN_ID    waits for that run's answer, and continues it
"""
import http.client, json, os, sys, time, urllib.error, urllib.request, uuid

URL = os.environ.get("RUNFEED_URL", "http://127.0.0.1:3000")


def post(path, claim=None, **body):
    """Every attempt carries the same idempotency key, so a lost response never writes twice.
    A write under a claim is refused once the run is no longer this worker's."""
    headers = {"Authorization": f"Bearer {os.environ['RUNFEED_KEY']}", "Content-Type": "application/json",
               "Idempotency-Key": str(uuid.uuid4())}
    if claim:
        headers["Runfeed-Claim"] = claim["claim_id"]
    request = urllib.request.Request(URL + path, json.dumps(body).encode(), headers)
    for attempt in range(8):
        try:
            with urllib.request.urlopen(request, timeout=40) as response:
                return json.loads(response.read() or "null")
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429:
                sys.exit(error.read().decode())
            retry_after = getattr(error, "headers", {}).get("Retry-After", "")
            time.sleep(max(0.25 * 2**attempt, int(retry_after) if retry_after.isdigit() else 0))
    sys.exit(f"Runfeed is not answering at {URL}")


def say(run, claim, text):
    data = {"message_id": str(uuid.uuid4()), "text": text}
    post(f"{run}/events", claim, events=[{"event_type": "message.completed", "data": data}])


def start():
    claim = post("/runs", agent_name="cleanup-agent", tools=["delete_backups"], request_id=str(uuid.uuid4()), lease_s=60)
    run = f"/runs/{claim['run_id']}"
    print("started", claim["run_id"])
    say(run, claim, "The disk is nearly full. I would like to delete old backups.")
    call = {"id": "call-1", "name": "delete_backups", "params": {"older_than_days": 30}, "editable": True}
    post(f"{run}/pauses", claim, kind="approval", tool_calls=[call], checkpoint={"volume": "archive"})


def carry_on(run):
    while not (claim := post(f"{run}/claim", wait_s=25)):
        pass
    [call], volume = claim["pause"]["tool_calls"], claim["pause"]["checkpoint"]["volume"]
    if call.get("approved"):
        print("delete_backups", json.dumps(call.get("edited_params", call["params"])))
        data = {"tool_name": call["name"], "success": True}
        post(f"{run}/events", claim, events=[{"event_type": "tool.completed", "data": data, "correlation_id": call["id"]}])
    say(run, claim, f"Cleaned up {volume}." if call.get("approved") else f"Left {volume} as it was.")
    post(f"{run}/finish", claim, status="success")


carry_on(f"/runs/{sys.argv[1]}") if len(sys.argv) > 1 else start()
