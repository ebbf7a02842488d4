"""The examples that a language model is shown before a prompt, a few for each relation.

A language model wrote them. English and Spanish alternate, so that one primer serves both.
"""

from hexad_generation.parsing.labels import RESULT

# By class: what the second clause does, and sentences in which it does.
EXAMPLES = {
    "Cause_NS": (
        "gives the cause of the first",
        "The picnic was called off, because it had started to rain.",
        "Pedro llegó empapado, porque había olvidado el paraguas.",
        "She keeps her bike indoors, since the last one was stolen.",
        "El vuelo saldrá con retraso, ya que hay mucha niebla.",
        "Los niños están contentos, porque mañana no hay clase.",
        "Bread will cost more this year, because the harvest was poor.",
    ),
    RESULT: (
        "gives the result of the first",
        "The road was covered in ice, so we drove very slowly.",
        "Se acabó el pan, así que bajé a comprar más.",
        "A pipe burst upstairs, leaving the kitchen under water.",
        "El ascensor está averiado, por lo que hay que subir a pie.",
        "Nadie regó las plantas, así que se secaron.",
        "He has worked all night, so he needs to rest.",
    ),
    "Condition_NS": (
        "gives the condition on which the first depends",
        "We will eat in the garden, if the weather stays dry.",
        "Puedes usar mi coche, siempre que conduzcas con cuidado.",
        "The dog sleeps all day, unless someone rings the bell.",
        "La planta crecerá deprisa, si la riegas a menudo.",
        "Mi padre va andando al trabajo, a menos que llueva.",
        "She agreed to come along, if we paid for her ticket.",
    ),
    "Contrast_NN": (
        "contrasts with the first",
        "The flat is bright and modern, but the street is very noisy.",
        "Ana prefiere la playa, mientras que su hermano prefiere la montaña.",
        "I get up at six every day, while my wife sleeps until nine.",
        "Buscamos al gato por todas partes, pero no lo encontramos.",
        "La película es muy larga, pero no resulta aburrida.",
        "He bought a fine guitar, but he never plays it.",
    ),
    "Contrast_NS": (
        "concedes a fact that might have prevented the first",
        "She finished the race, even though her knee was hurting.",
        "Salimos a pasear, aunque hacía mucho frío.",
        "The shop made a profit, despite the rise in its rent.",
        "Aprobó el examen, a pesar de que apenas había estudiado.",
        "Sigue trabajando cada día, aunque ya tiene ochenta años.",
        "He passed for a local, although he had only just arrived.",
    ),
    "Elaboration_NS": (
        "adds a detail about something in the first",
        "We stayed in an old farmhouse, which had a view of the lake.",
        "Visitamos el museo de la ciudad, que tiene más de mil cuadros.",
        "He wrote to his aunt, who lives alone in the country.",
        "Trabaja en un pequeño taller, donde repara relojes antiguos.",
        "Me regalaron una novela, que trata de un viaje por mar.",
        "The school has a new library, which is open every day.",
    ),
    "Evaluation_NS": (
        "is the speaker's opinion of the first",
        "She taught herself to read at four, and that's really impressive.",
        "Han cerrado el cine del barrio, lo cual es una pena.",
        "He left the door unlocked all night, and that was a bad mistake.",
        "Nos invitaron a cenar, y eso fue un detalle muy bonito.",
        "Van a plantar más árboles, lo cual me parece una idea excelente.",
        "The town will get a new park, and that's a good thing.",
    ),
    "Joint_NN": (
        "adds a second fact of the same kind as the first",
        "Tom swept the floor, and his sister cleaned the windows.",
        "El hotel tiene piscina, y también ofrece un gimnasio.",
        "The frost killed the roses, and it damaged the apple trees.",
        "Yo prepararé la ensalada, y tú pondrás la mesa.",
        "Luis toca el piano, y su hija canta en un coro.",
        "She speaks fluent German, and she is learning Italian.",
    ),
    "Manner-Means_NS": (
        "says how the first is done",
        "She opened the jar, using a damp cloth for grip.",
        "Abrió la caja, usando un destornillador.",
        "They saved a lot of money, by cooking all their meals at home.",
        "Salió de la habitación, sin hacer ningún ruido.",
        "La empresa reducirá sus gastos, mediante el uso de paneles solares.",
        "He crossed the stream, by stepping from stone to stone.",
    ),
    "Enablement_NS": (
        "gives the purpose of the first",
        "She set two alarms, so that she would not oversleep.",
        "Cerró la ventana, para que no entrara el frío.",
        "We are saving every month, in order to buy a house.",
        "Estudia por las noches, para conseguir un trabajo mejor.",
        "He went to the bank, to ask for a loan.",
    ),
    "Temporal_NN": (
        "says what happens next",
        "He locked the shop, and then he walked to the station.",
        "Terminamos de cenar, y luego recogimos la mesa.",
        "You boil the pasta, and then you drain it.",
        "Primero visitarán el castillo, y después irán a comer.",
    ),
    "Background_NS": (
        "says when the first happens",
        "The phone rang, while I was in the shower.",
        "Aprendí a nadar, cuando tenía seis años.",
        "We will call you, when the parcel arrives.",
        "Todos aplaudieron, al terminar el concierto.",
    ),
    "Explanation_NS": (
        "gives evidence for the first",
        "They must be at home, judging by the lights in the window.",
        "Ha llovido esta noche, a juzgar por los charcos.",
        "The drug is safe, as two large trials have shown.",
        "El pueblo está creciendo, como muestra el último censo.",
    ),
    "Summary_NS": (
        "says the first again in other words",
        "The tickets are sold out, in other words, there are no seats left.",
        "La entrada es gratuita, es decir, no hay que pagar.",
        "The fault cannot be mended, meaning that it is permanent.",
        "Es hijo único, o sea, no tiene hermanos.",
    ),
}


HEADING = "Simple, logical sentences in English and Spanish. In each, the second clause {does}.\n\n"
# By model: the examples as its own answer to a request. Its chat template would add today's date.
REQUESTS = {
    "HuggingFaceTB/SmolLM3-3B": (
        "<|im_start|>user\nWrite short, correct sentences that make perfect sense, in English and "
        "in Spanish. In each, the second clause {does}.<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
    )
}


def primers(model: str) -> dict[str, str]:
    """Return each class's primer for a language model: an opening, and an example on each line."""
    opening = REQUESTS.get(model, HEADING)
    return {
        name: opening.format(does=does) + "".join(f"{line}\n" for line in examples)
        for name, (does, *examples) in EXAMPLES.items()
    }
