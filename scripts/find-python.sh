#!/bin/sh
# Prints the name of a Python that is 3.11 or later and can make a virtual environment.
for python in python3 python3.14 python3.13 python3.12 python3.11; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo "respmeter needs Python 3.11 or later, with its venv module" >&2
exit 1
