"""Watch an object grow as the model writes it. The last value is the validated one."""

from pydantic import BaseModel

from constrained import extract_stream


class Person(BaseModel):
    name: str
    age: int
    city: str


if __name__ == "__main__":
    for value in extract_stream(Person, "Yusuf Demir (45) runs a bakery in Ankara."):
        print(repr(value))
