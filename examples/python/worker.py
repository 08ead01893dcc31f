"""A worker on the standard library alone. It serves the queue of `cleanup-agent`, one run at a time.

    RUNFEED_KEY=... python3 worker.py     with a key that has runs:write and the group agent:cleanup-agent

Give it work with POST /runs {"agent_name": "cleanup-agent", "queued": true, "input": {"volume": "archive"}}.
Your own agent and tools go at the end.
"""
import contextlib, http.client, json, math, os, signal, sys, threading, time, urllib.error, urllib.request, uuid

URL = os.environ.get("RUNFEED_URL", "http://127.0.0.1:3000").rstrip("/")
RETRY_FOR_S = 120
GRACE_S = 5  # How long work may go on after SIGTERM. Docker kills at 10.
stop_at = math.inf


class Refused(Exception):
    """Runfeed said no, and would say so again. `args` are its code and its explanation."""


class Stop(Exception):
    """The run was asked to cancel, or this worker to stop."""


class InDoubt(Exception):
    """`args` are the ids of calls that an earlier worker started, and may or may not have finished."""


def is_refusal(error, code):
    return isinstance(error, Refused) and error.args[0] == code


def post(path, body, headers={}):
    """Every try carries the same idempotency key, so a lost response never writes twice."""
    headers = {"Authorization": f"Bearer {os.environ['RUNFEED_KEY']}", "Content-Type": "application/json",
               "Idempotency-Key": str(uuid.uuid4()), **headers}
    request = urllib.request.Request(URL + path, json.dumps(body, allow_nan=False).encode(), headers)
    give_up_at, delay_s = time.monotonic() + RETRY_FOR_S, 0.1
    while True:
        try:
            with urllib.request.urlopen(request, timeout=15) as response:
                return json.loads(response.read() or "null")
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code not in (408, 429):
                problem = json.load(error) if "json" in error.headers.get_content_type() else {}
                raise Refused(problem.get("code", error.code), problem.get("detail", error.reason)) from None
            retry_after = getattr(error, "headers", {}).get("Retry-After", "")
            delay_s = max(min(2 * delay_s, 3), int(retry_after) if retry_after.isdigit() else 0)
            if time.monotonic() + delay_s > min(give_up_at, stop_at):
                raise ConnectionError(f"Runfeed is not answering at {URL}: {error}") from None
            time.sleep(delay_s)


def recordable(value):
    """What JSON cannot hold (nan, a date, a cycle) becomes text, and what is too long is cut."""
    try:
        text = json.dumps(value, default=str)
    except (TypeError, ValueError):
        text = json.dumps(repr(value))
    return json.loads(text, parse_constant=str) if len(text) < 400_000 else f"[truncated] {text[:100_000]}"


class Run:
    def __init__(self, claim, tools):
        self.claim, self.tools, self.id = claim, tools, claim["run"]["run_id"]
        self.is_held, self.cancel_requested = True, False

    def write(self, route, **body):
        """Runfeed refuses it once the run is no longer this worker's."""
        answer = post(f"/runs/{self.id}/{route}", body, {"Runfeed-Claim": self.claim["claim_id"]})
        self.cancel_requested |= answer.get("cancel_requested", False)

    def leave(self, route, **body):
        self.write(route, **body)
        self.is_held = False

    def record(self, event_type, correlation_id=None, **data):
        data = {name: recordable(value) for name, value in data.items()}
        self.write("events", events=[{"event_type": event_type, "correlation_id": correlation_id, "data": data}])

    def check(self):
        """Call it between steps, where the run can be given up safely."""
        if self.cancel_requested or stop_at < math.inf:
            raise Stop

    def call_approved(self):
        """Runs each approved call at most once, across crashes too. Gives their `tool.completed` data by id."""
        calls = [call for call in self.claim["pause"]["tool_calls"] if call.get("approved")]
        outcomes = {call["id"]: self.call(call) if call["progress"] == "not_started" else call.get("recorded", {})
                    for call in calls}
        if in_doubt := [call["id"] for call in calls if call["progress"] == "started"]:
            raise InDoubt(*in_doubt)
        return outcomes

    def call(self, call):
        self.check()
        # Stored before the tool runs, so that the next worker knows if this one dies.
        self.record("tool.started", call["id"], tool_name=call["name"])
        if self.cancel_requested:
            raise Stop
        params = call.get("edited_params", call.get("execution_params", call["params"]))
        try:
            outcome = {"success": True, "result": self.tools[call["name"]](params)}
        except Exception as error:
            outcome = {"success": False, "error": f"{type(error).__name__}: {error}"}
        self.record("tool.completed", call["id"], tool_name=call["name"], **outcome)
        return outcome

    def work(self, handler):
        try:
            try:
                self.check()
                output = handler(self)
                if self.is_held:
                    status = "cancelled" if self.cancel_requested else "success"
                    self.leave("finish", status=status, output=recordable(output))
            except InDoubt as doubt:
                self.leave("ask-again", call_ids=doubt.args)
        except BaseException as error:
            was_cut_off = isinstance(error, ConnectionError) and stop_at < math.inf
            if isinstance(error, Stop) or was_cut_off or is_refusal(error, "cancel_requested"):
                return  # `execute` releases the run, which ends one that was asked to cancel.
            message = f"{type(error).__name__}: {error}"
            print(f"Run {self.id} failed: {message}", file=sys.stderr)
            with contextlib.suppress(Refused, ConnectionError):
                self.leave("finish", status="error", error=recordable(message))

    def execute(self, handler):
        """The work has a thread of its own, so that a slow tool holds up neither heartbeats nor a stop."""
        thread = threading.Thread(target=self.work, args=[handler], daemon=True)
        thread.start()
        while thread.is_alive() and time.monotonic() < stop_at:
            thread.join(min(2, self.claim["lease_s"] / 3))
            if thread.is_alive():
                with contextlib.suppress(Refused, ConnectionError):
                    self.write("heartbeat")
        if self.is_held:
            with contextlib.suppress(Refused, ConnectionError):
                self.leave("release")


def serve(agent_name, handler, tools):
    """Calls `handler(run)` for each claim. What it returns is the run's result, unless it left the run."""
    def stop(*_):
        global stop_at
        stop_at = min(stop_at, time.monotonic() + GRACE_S)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    # A short wait, because a stop lets it end: a claim that was cut off may have won a run.
    wanted = {"agent_name": agent_name, "resumable": True, "tools": list(tools), "default_lease_s": 60, "wait_s": 3}
    while stop_at == math.inf:
        try:
            if claim := post("/claims", wanted):
                Run(claim, tools).execute(handler)
        except (Refused, ConnectionError) as error:
            if isinstance(error, Refused) and not is_refusal(error, "claim_lost"):
                raise
            print(error, file=sys.stderr)


def delete_backups(params):
    print("delete_backups", json.dumps(params), flush=True)
    return {"deleted": 12}


def cleanup_agent(run):
    if not run.claim["pause"]:
        volume = run.claim["input"]["volume"]
        run.record("message.completed", text=f"{volume} is nearly full. I would like to delete old backups.")
        call = {"id": "call-1", "name": "delete_backups", "params": {"older_than_days": 30}, "editable": True}
        return run.leave("pauses", kind="approval", tool_calls=[call], checkpoint={"volume": volume})
    outcome = run.call_approved().get("call-1")
    if outcome and not outcome["success"]:
        raise RuntimeError(outcome["error"])
    # A call that was in doubt may have run, even though the second approval was refused.
    may_have_run = run.claim["pause"]["tool_calls"][0].get("asked_again")
    deleted = outcome["result"]["deleted"] if outcome else "unknown" if may_have_run else 0
    return {"volume": run.claim["checkpoint"]["volume"], "deleted": deleted}


if __name__ == "__main__":
    serve("cleanup-agent", cleanup_agent, {"delete_backups": delete_backups})
