"""A web service on one model. Requests that overlap share its batches. It needs fastapi and uvicorn.

python examples/with_fastapi.py
curl 'localhost:8000/city?question=What+is+the+capital+of+France'
curl --no-buffer 'localhost:8000/city/stream?question=What+is+the+capital+of+Germany'
"""

import sys
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from constrained import ask_async, ask_stream_async
from constrained.integrations.transformers_model import TransformersModel

model = TransformersModel.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
app = FastAPI()


class City(BaseModel):
    name: str = Field(max_length=60)
    country: str = Field(max_length=60)


@app.get("/city")
async def city(question: str) -> City:
    try:
        return await ask_async(City, question, model=model)
    except ValueError as error:  # The question is empty, or too long for the model.
        raise HTTPException(422, str(error)) from error


@app.get("/city/stream")
async def city_stream(question: str) -> StreamingResponse:
    """One line of JSON each time the answer grows. If the client leaves, its row leaves the batch."""

    async def lines() -> AsyncIterator[bytes]:
        async for so_far in ask_stream_async(City, question, model=model):
            yield to_json(so_far) + b"\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8000)
