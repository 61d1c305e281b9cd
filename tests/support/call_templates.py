"""Made-up chat templates, one for each family of call syntax. No model has their markers."""

_CHAT = """\
{%- for tool in tools or [] %}<|tool|>{{ tool.function | tojson }}<|done|>{% endfor %}
{%- for m in messages %}<|{{ m.role }}|>
    {%- if m.reasoning_content %}<mull>{{ m.reasoning_content }}</mull>{% endif %}
    {%- if m.tool_calls %}CALLS{% else %}{{ m.content }}{% endif %}<|done|>
{%- endfor %}
{%- if add_generation_prompt %}<|assistant|>{% endif %}"""


def _template(each, opening="", separator="", closing="", *, text="{{ m.content }}"):
    loop = "{% for c in m.tool_calls %}{% set f = c.function %}" + each
    loop += "{% if not loop.last %}" + separator + "{% endif %}{% endfor %}"
    return _CHAT.replace("CALLS", text + opening + loop + closing)


def _arguments(each, separator=""):
    last = "{% if not loop.last %}" + separator + "{% endif %}"
    return "{% for k, v in f.arguments | items %}" + each + last + "{% endfor %}"


_JSON = "{{ f.arguments | tojson }}"
_OBJECT = '{"tool": "{{ f.name }}", "input": ' + _JSON + "}"
_RAW = "{{ v if v is string else v | tojson }}"

TEMPLATES = {
    "objects": _template(f"<use>\n{_OBJECT}\n</use>", separator=" "),
    "array": _template(_OBJECT, "<uses>[", ", ", "]</uses>"),
    "bare": _template(_OBJECT, separator="; ", text=""),
    "name first": _template("[USE]{{ f.name }}[WITH]" + _JSON),
    "ids": _template("<use {{ c.id }}>{{ f.name }} " + _JSON + "</use>"),
    "counted": _template("<use>{{ f.name }}:{{ loop.index0 }}<with>" + _JSON + "</use>"),
    "parameters": _template(
        "<use={{ f.name }}>" + _arguments("<arg={{ k }}>\n" + _RAW + "\n</arg>") + "</use>"
    ),
    "keys as tags": _template(
        "<use>{{ f.name }}\n" + _arguments("<{{ k }}>" + _RAW + "</{{ k }}>") + "</use>"
    ),
    "python": _template(
        "{{ f.name }}(" + _arguments("{{ k }}={{ v | tojson }}", ", ") + ")", "<py>[", ", ", "]</py>"
    ),
}

OPEN_BLOCK = TEMPLATES["objects"].replace("<|assistant|>{%", "<|assistant|><mull>{%")
"""Its generation prompt ends inside a reasoning block."""

HEADERS = """\
{%- for tool in tools or [] %}<|start|>system<|message|>{{ tool.function.name }}<|end|>{% endfor %}
{%- for m in messages %}<|start|>{{ m.role }}
    {%- if m.thinking %}<|channel|>analysis<|message|>{{ m.thinking }}<|end|><|start|>assistant{% endif %}
    {%- if m.tool_calls %}{% set f = m.tool_calls[0].function %} to=functions.{{ f.name }}
        {{- "<|channel|>commentary json<|message|>" }}{{ f.arguments | tojson }}<|call|>
    {%- elif m.role == "assistant" %}<|channel|>final<|message|>{{ m.content }}<|return|>
    {%- else %}<|message|>{{ m.content }}<|end|>{% endif %}
{%- endfor %}
{%- if add_generation_prompt %}<|start|>assistant{% endif %}"""
"""The harmony format."""

NO_TOOLS = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}"
NO_TOOLS += "{% if add_generation_prompt %}<|assistant|>{% endif %}"
