"""A server on the Python SDK. Usage: python_server.py stdio|sse|streamable-http; over HTTP it listens on $PORT."""

import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("python", instructions="Adds and echoes.", log_level="WARNING")


class Name(BaseModel):
    name: str


@server.tool()
def echo(message: str) -> str:
    """Returns the message."""
    return message


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
async def count(to: int, context: Context) -> str:
    """Reports each step as progress."""
    for step in range(1, to + 1):
        await context.report_progress(step, to)
    return f"counted to {to}"


@server.tool()
async def greet(context: Context) -> str:
    """Asks the person for their name."""
    answer = await context.elicit("Who is there?", Name)
    return f"Hello, {answer.data.name}" if answer.action == "accept" else "Goodbye"


@server.resource("note://welcome")
def welcome() -> str:
    return "ようこそ"


@server.resource("square://{number}")
def square(number: int) -> str:
    return str(number * number)


@server.prompt()
def review(subject: str) -> str:
    return f"Review {subject}."


transport = sys.argv[1]
server.run(transport, **({} if transport == "stdio" else {"port": int(os.environ["PORT"])}))
