"""Run by the peers' own Python: `client_scripts.py NAME BASE_URL IMAGE` prints what NAME got."""

import json
import sys

name, base_url, image = sys.argv[1:]
parts = [{"type": "text", "text": "Which?"}, {"type": "image_url", "image_url": {"url": image}}]
messages = [{"role": "user", "content": parts}]
too_long = [{"role": "user", "content": "overflow"}]
total = [{"role": "user", "content": "total"}]


def langchain():
    from langchain_openai import ChatOpenAI
    from pydantic import BaseModel

    class Total(BaseModel):
        total: int

    place = {"model": "sherlock-correct", "base_url": base_url, "api_key": "key"}
    chat = ChatOpenAI(**place, max_completion_tokens=16, stream_usage=True)
    responses = ChatOpenAI(**place, use_responses_api=True)
    search = {"type": "function", "function": {"name": "search", "parameters": {}}}
    return {
        "answers": [
            chat.invoke(messages).text,
            "".join(chunk.text for chunk in chat.stream(messages)),
            chat.bind_tools([search]).invoke(messages).text,
            responses.invoke(messages).text,
            "".join(chunk.text for chunk in responses.stream(messages)),
        ],
        "total": chat.with_structured_output(Total).invoke(total).total,
    }


def litellm():
    import litellm

    place = {"model": "openai/sherlock-correct", "api_base": base_url, "api_key": "key"}
    reply = litellm.completion(**place, messages=messages).choices[0].message
    stream = litellm.completion(**place, messages=messages, stream=True)
    overflow = None
    try:
        litellm.completion(**place, messages=too_long)
    except litellm.BadRequestError as error:
        overflow = type(error).__name__
    return {
        "answers": [
            reply.content,
            "".join(chunk.choices[0].delta.content or "" for chunk in stream),
            litellm.responses(**place, input="Which?").output_text,
        ],
        "reasoning": reply.reasoning_content,
        "overflow": overflow,
    }


def instructor():
    import instructor
    import openai
    from pydantic import BaseModel

    class Total(BaseModel):
        total: int

    sdk = openai.OpenAI(base_url=base_url, api_key="key")
    modes = (instructor.Mode.TOOLS, instructor.Mode.JSON, instructor.Mode.JSON_SCHEMA)
    clients = [instructor.from_openai(sdk, mode=mode) for mode in modes]
    return [
        each.create(model="sherlock", messages=total, response_model=Total).total
        for each in clients
    ]


print(json.dumps({"langchain": langchain, "litellm": litellm, "instructor": instructor}[name]()))
