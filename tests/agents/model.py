"""A scripted model on loopback that speaks the four APIs that the agents use."""

import http.server
import json
import queue
import threading
from dataclasses import dataclass


@dataclass
class Call:
    """One use of a tool. Text instead of a dict is a free-form call."""

    name: str
    arguments: dict | str


def anthropic(call, number):
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(call, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if call and isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": f"c{number}", "name": call.name, "input": call.arguments}
    elif call:
        arguments = json.dumps(call.arguments)
        item = {"type": "function_call", "call_id": f"c{number}", "name": call.name, "arguments": arguments}
    return [
        {"type": "response.created", "response": {"id": f"r{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}"}},
    ]


def gemini(call, _number):
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def chat(call, number):
    delta = {"role": "assistant", "content": "Done."}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        use = {"index": 0, "id": f"c{number}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [use]}
    head = {"id": f"r{number}", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    return [
        {**head, "choices": [{"index": 0, "delta": delta}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]},
    ]


APIS = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini, "/completions": chat}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = next((api for end, api in APIS.items() if self.path.split("?")[0].endswith(end)), None)
        if not api:
            self.send_error(404)
            return
        events = api(*self.server.turn(json.loads(body)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


class Model(http.server.ThreadingHTTPServer):
    """Each request that offers tools goes to `requests`, and is answered with the next of `calls`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.calls = queue.Queue(), queue.Queue()
        self.turns, self.is_done = 0, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def turn(self, request):
        self.turns += 1
        if self.is_done or not request.get("tools"):
            return None, self.turns
        self.requests.put(request)
        call = self.calls.get()
        self.is_done = call is None
        return call, self.turns
