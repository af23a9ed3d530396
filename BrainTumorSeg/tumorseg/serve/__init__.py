"""The engine as a process that stays warm. It opens no port: it reads and writes JSON lines."""
