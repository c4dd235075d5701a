#!/bin/bash
# The start-up file of an interactive shell. Its prompts are numbered, so a test can wait for one.
PS1=
PROMPT_COMMAND='echo "status $?, prompt $((++prompts))."'

until_stopped() {
	until [[ $(jobs -s) ]]; do sleep 0.02; done
}

for ((i = 0; i < 40000; i++)); do :; done
