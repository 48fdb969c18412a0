# As much of Python as `python3 -IS` needs in a guest.
VM_FILES += /usr/bin/python3 $(wildcard $(addprefix /usr/lib/python3.*/,os.py encodings))
