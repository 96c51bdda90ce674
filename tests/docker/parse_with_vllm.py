"""Run by the Python of a vLLM's own environment: gives command lines to that version's parser."""

import json
import sys

import vllm
from vllm.engine.arg_utils import AsyncEngineArgs

if vllm.__version__ == "0.10.2":
    from vllm.entrypoints.openai.cli_args import make_arg_parser, validate_parsed_serve_args
    from vllm.platforms import current_platform
    from vllm.utils import FlexibleArgumentParser

    current_platform.device_type = "cpu"  # It builds no parser until it knows of a device.
else:
    from vllm.config import SpeculativeConfig
    from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
    from vllm.utils.argparse_utils import FlexibleArgumentParser
    from vllm.v1.spec_decode.dynamic.utils import validate_and_normalize_dynamic_sd_schedule

lines = json.loads(sys.argv[1])
for line in lines:
    arguments = make_arg_parser(FlexibleArgumentParser()).parse_args(line)
    validate_parsed_serve_args(arguments)
    if speculation := AsyncEngineArgs.from_cli_args(arguments).speculative_config:
        schedule = SpeculativeConfig(**speculation).num_speculative_tokens_per_batch_size
        validate_and_normalize_dynamic_sd_schedule(schedule)
print(f"vLLM {vllm.__version__} accepted {len(lines)}")
