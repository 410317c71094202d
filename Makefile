BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null || echo .uv/bin/uv)
PIN := $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo setup test test-all lint docs bench pins graphics

demo: .venv/demo.installed graphics
	$(BIN)/rpent run --robot libero --suite libero_object_swap --task 3 --seed 17 \
		--planner flash --report

setup: .venv/test.installed graphics

test: lint
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-all: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m bridges.reference docs

bench: .venv/demo.installed graphics
	$(BIN)/python -m benchmarks.speed

pins: | $(UV)
	$(PIN) --all-extras --group dev -o requirements/test.txt
	$(PIN) --extra libero -c requirements/test.txt -o requirements/demo.txt

graphics:
	@sh scripts/ensure_graphics.sh

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -r $< -e .
	@touch $@

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --python 3.11 .venv

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv==0.13.15
