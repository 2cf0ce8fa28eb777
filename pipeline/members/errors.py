class ToolCallError(Exception):
    """An invalid tool call. The message is returned to the member as the tool's answer."""
