"""Parses response bytes with the production parser and decoder, without a socket."""

from benchtask.apis.openai.decoder import CompletionDecoder
from benchtask.apis.response import Response
from benchtask.transport.http_parser import ResponseParser


def create_parser(keep_text=False):
    """Return a response, and the parser that fills it in."""
    response = Response(keep_text)
    return response, ResponseParser(response, CompletionDecoder(response))
