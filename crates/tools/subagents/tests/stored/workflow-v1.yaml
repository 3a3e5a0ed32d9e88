version: 1
name: greet
description: Greets someone and keeps the greeting
arguments:
  who: Whom to greet
  log: {description: Where to keep it, default: greeting.txt}
steps:
  - id: say
    tool: Bash
    input:
      command: echo hello {{args.who}}
  - tool: Read
    input: {file_path: missing.txt}
    continue_on_error: true
  - tool: Write
    input: {file_path: "{{args.log}}", content: "<{{steps.say.text}}>"}
