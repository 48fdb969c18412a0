"""history.py BYTES: a worker for `bursar soak --send` that keeps an object of about that size."""
import json
import sys

history = []


def handle(request):
    parsed = json.loads(json.dumps({"request": request, "padding": "x" * 3000}))
    history.append(parsed["padding"][:int(sys.argv[1])])  # LEAK python


for line in sys.stdin:
    handle(line)
    print("ok", flush=True)
