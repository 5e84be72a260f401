"""A tiny transformer stand-in whose output is easy to work out by hand."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PIECES = ["[UNK]", "[CLS]", "[SEP]", "a", "oslo", "ber", "##gen", "to", "we", "fly"]
GENERATOR = np.random.default_rng(0)
OF_PIECE = GENERATOR.normal(size=(len(PIECES), 8)).astype(np.float32)
OF_POSITION = GENERATOR.normal(size=(16, 8)).astype(np.float32)


def write_model(folder, *, positions=False, side_file=None, config=None, of_piece=OF_PIECE):
    """A piece's vector is its row of ``of_piece``, plus its position's if the model takes those."""
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    names = ["input_ids", "attention_mask", *["position_ids"] * positions]
    nodes = [helper.make_node("Gather", ["pieces", "input_ids"], ["plain"])]
    if positions:
        nodes += [
            helper.make_node("Gather", ["positions", "position_ids"], ["placed"]),
            helper.make_node("Add", ["plain", "placed"], ["sum"]),
        ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "n"]) for name in names],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["b", "n", None])],
        [
            numpy_helper.from_array(of_piece, "pieces"),
            numpy_helper.from_array(OF_POSITION, "positions"),
        ],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8),
        folder / "onnx" / "model.onnx",
        save_as_external_data=side_file is not None,
        location=side_file,
        size_threshold=0,
    )
    tokenizer = {
        "version": "1.0",
        "truncation": {
            "direction": "Right",
            "max_length": 4,
            "strategy": "LongestFirst",
            "stride": 0,
        },
        "padding": None,
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: number for number, piece in enumerate(PIECES)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    if config is not None:
        (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
