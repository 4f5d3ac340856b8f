"""The JSON Schema of a search's config, which editors use to check and complete it.

After changing a setting: python -m ape.config.schema > ape/starter/ape.schema.json
"""

import json

from ape.config.search import SearchConfig


def search_schema() -> dict[str, object]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **SearchConfig.model_json_schema()}


if __name__ == "__main__":
    print(json.dumps(search_schema(), indent=1))
