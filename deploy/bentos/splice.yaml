service: hexad_splice.service:service
include: [/pyproject.toml, /constraints.txt, /README.md, /LICENSE, /core, /examples, /gateway, /services, /training]
exclude: [__pycache__]
