BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null || echo .uv/bin/uv)
PIN := $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
TESTED_EXTRAS := api arx claude codex franka hardware hf lerobot libero ray xpolicylab
# Where pip is told of a folder of wheels, such as a CPU build of torch, uv should look there too.
WHEELS = $(addprefix --find-links ,$(or $(PIP_FIND_LINKS),$(shell python3 -m pip config get global.find-links 2>/dev/null)))
# torch and transformers are compiled as they are first imported: the tests use little of them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-words setup test pytest test-all lint docs bench pins graphics usb browser robocasa rlinf test-rlinf models openpi-parity conformance gemini

demo: .venv/demo.installed graphics
	$(BIN)/rpent run --robot libero --suite libero_object_swap --task 3 --seed 17 \
		--planner flash --report

# make demo-words SAY="..." takes a sentence of your own, and SCENE the flags of another scene.
demo-words: export SAY ?= Chuck the butter in the basket, would you?
demo-words: SCENE ?= --suite libero_object_swap --task 6 --seed 17
demo-words: .venv/words.installed graphics
	$(BIN)/rpent run --robot libero $(SCENE) --planner local --until-finish --report \
		--instruction "$$SAY" || test $$? = 1

setup: .venv/rl.installed robocasa graphics usb browser

robocasa: .venvs/robocasa/installed

# Ray's workers import our package, and a CUDA build of torch cannot do without its libraries.
rlinf: .venvs/rlinf/installed
	$(UV) pip install --quiet --python $(<D)/bin/python $(WHEELS) -c requirements/rlinf.txt torch
	$(UV) pip install --quiet --python $(<D)/bin/python --no-deps -e .

# For Molmo, which needs torchvision. pip, unlike uv, takes wheels from the indexes it is set to.
models: .venvs/models/installed

.venvs/models/installed: requirements/models.txt | $(UV)
	$(UV) venv --quiet --allow-existing --seed --python 3.11 $(@D)
	$(@D)/bin/python -m pip install --quiet --no-deps --no-compile -r $<
	@touch $@

openpi-parity: .venv/torch.installed .venvs/openpi/installed
	$(BIN)/pytest -q -s tests/skills/models/pi05/test_openpi_parity.py

.venvs/openpi/installed: requirements/openpi.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python 3.11 $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python $(WHEELS) -r $<
	$(UV) pip install --quiet --python $(@D)/bin/python --no-deps rpent-openpi==0.2.2 rlinf==0.3.0
	@touch $@

# mypy takes minutes on one core, so the tests do not wait for it.
test: setup
	@$(MAKE) --no-print-directory -j 2 -o setup lint pytest

pytest: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-all: lint models gemini
	$(BIN)/pytest -n 2 --dist loadfile

conformance: setup .venvs/conformance/installed
	$(BIN)/pytest -q tests/mcp_servers/test_conformance.py

gemini: .venvs/gemini/installed

# The conformance suite and the inspector need Node 22.19 or later, and Gemini CLI Node 20.
.venvs/conformance/installed .venvs/gemini/installed: .venvs/%/installed: requirements/%.txt
	npm install --loglevel error --engine-strict --ignore-scripts --no-package-lock \
		--prefix $(@D) $$(cat $<)
	@touch $@

test-rlinf: setup rlinf
	$(BIN)/python -m tests.support.rlinf_cluster $(BIN)/python -m pytest -v -k "rlinf and not twin" \
		tests/robots/dual_franka/rlinf/test_cluster.py tests/robots/_shared/test_contract.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m rpent_apps.reference docs

bench: .venv/demo.installed graphics
	$(BIN)/python -m benchmarks.speed

pins: | $(UV)
	$(PIN) $(addprefix --extra ,$(TESTED_EXTRAS)) --group dev --excludes requirements/test.excluded -o requirements/test.txt
	$(PIN) --extra libero -c requirements/test.txt -o requirements/demo.txt
	$(PIN) --extra models -c requirements/test.txt --excludes requirements/torch.excluded -o requirements/torch.txt
	$(PIN) --extra rl $(addprefix -c requirements/,test.txt torch.txt) \
		$(addprefix --excludes requirements/,rl.excluded torch.excluded) -o requirements/rl.txt
	$(PIN:pyproject.toml=requirements/openpi.in) --excludes requirements/torch.excluded -o requirements/openpi.txt
	{ grep -vE '^(torch|setuptools)==' requirements/torch.txt; printf '%s\n' torch==2.14.1 torchvision==0.29.1; } | \
		$(PIN) --extra models -c - -o requirements/models.txt
	grep -v ^robosuite requirements/test.txt | \
		$(PIN) --extra robocasa -c - --excludes requirements/robocasa.excluded -o requirements/robocasa.txt
	grep -hE '^(franky-control|ray|torch)==' requirements/test.txt requirements/torch.txt | \
		$(PIN) --extra rlinf -c - $(addprefix --excludes requirements/,rlinf.excluded torch.excluded) -o requirements/rlinf.txt

graphics:
	@sh scripts/ensure_graphics.sh

usb:
	@sh scripts/ensure_libusb.sh

browser:
	@sh scripts/ensure_chromium.sh

.venv/torch.installed: requirements/torch.txt .venv/test.installed
	$(UV) pip install --quiet --python $(BIN)/python $(WHEELS) -r $<
	@touch $@

# Not torch.txt alone: it leaves out the libraries that a CUDA build of torch needs.
.venv/words.installed: requirements/torch.txt .venv/demo.installed
	$(UV) pip install --quiet --python $(BIN)/python $(WHEELS) -c $< -c requirements/demo.txt -e ".[words]"
	@touch $@

.venv/rl.installed: requirements/rl.txt .venv/torch.installed
	$(UV) pip install --quiet --python $(BIN)/python --no-deps $(WHEELS) -r $<
	@touch $@

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -r $< -e .
	@touch $@

.venvs/%/installed: requirements/%.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python 3.11 $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python --no-deps $(WHEELS) -r $<
	@touch $@

# With pip in it, the docs' `pip install` lines reach this environment and not the system's.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet --seed --python 3.11 .venv

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv==0.13.15
