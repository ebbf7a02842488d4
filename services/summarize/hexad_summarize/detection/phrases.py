"""How English gives work out, takes it on and turns it down.

The patterns read text in lower case, with names as @0, @1... (see `People.marked`).
"""

import re

_HEDGE = (
    r"(?: (?:also|just|probably|really|still|then|now|actually|definitely|maybe|myself|both|all))*"
)
WILL = (
    rf"{_HEDGE}(?:'ll| will| shall| can| could| should| must| ought to| needs? to| ha(?:s|ve) to"
    rf"|(?:'ve| have|'s)(?: still| just)?(?: got)? to"
    rf"|(?:'s|'re|'m| is| are| am){_HEDGE} (?:gonna|\w+ing|supposed to"
    r"|to|in charge|responsible|on it)| gonna)\b(?!'t| not\b)"
)
_SOME = r"@\d+(?:(?:,| and|, and) @\d+)*(?: and (?:i|you|myself))?"
ASSIGNED = re.compile(
    r"(?<!with )(?<!to )(?<!that )(?<!if )(?<!when )(?<!once )(?<!of )"
    r"(?P<who>(?:(?:you|me) and )?@\d+(?: and (?:@\d+|i|you|myself))?)"
    r"(?:, who [^,]{1,60},| (?:in|at|from) \w+(?: \w+){0,2})?"
    rf"(?:{WILL}| (?:has )?(?:agreed|volunteered|offered) to| (?:owns|takes|handles|has)\b)"
    rf"|(?:^|[:,] |and |so |action )(?P<listed>{_SOME}) to\b"
    r"|(?:(?:^|, |let's |we'll |can we |should |we can )(?:have|get|ask)|'d like|need|want)"
    r" (?P<asked>@\d+)(?!')(?= \w)"
    r"|(?:(?:item|action|one|that's|job|task|down|note) (?:for|on)|(?:that|this one)(?:'s| is) on"
    r"|(?:assign|give|leave)\w* (?:it|that|this)(?: one)? (?:to|with)) (?P<given>@\d+)"
    r"|\b(?:can|could) (?P<could>@\d+) (?!you)"
)
MYSELF = re.compile(
    rf"\bi(?:{WILL}|'d better|'d be (?:happy|glad)|(?: still)? owe| promise| plan| intend"
    r"| volunteer| might| may as well|'m happy to|'ve got (?:it|that|this)| don't mind)"
    r"(?! (?:\w+ )?you to\b| (?:leave|give|assign|hand) (?:it|that|this) (?:to|with)"
    r"| let you(?! know)| need (?:you|@)|(?: be)? (?:honest|away|off|out)\b)"
    r"|\b(?:let me(?! know| have)|lemme|(?:'s|is) (?:on|with) me|falls to me|from me|(?:'s|is) mine"
    r"|leave [\w ]{1,30} (?:with|to) me|my (?:job|plan|action|task|list|focus)"
    r"|(?:put|count) me (?:down|in)|(?:shall|should|why don't) i|want me to|happy to(?! get)"
    r"|that's me|is for me)\b"
)
DELEGATES = re.compile(r"\bi(?:'ll| will| am going to|'m going to) ask @(\d+) to\b")
# With no "will", as in "then I phone them".
I_DO = re.compile(
    r"^(?!.*(?:\byou(?:'|r| two)|@))(?:[\w,]+ ){0,6}i (?!think|guess|know|mean"
    r"|suppose|hope|need|like|want (?!to)|don't|believe|agree|said|was|had|have"
    r"|would|reckon|wonder|\w+ed\b)\w\w"
)
_ALL = (
    r"(?:every(?:one|body)|(?:all|each) of (?:you|us)|you all|y'all|we all|you each|you could all"
    r"|(?:you|we)'(?:ll|re) all)"
)
ALL = re.compile(
    rf"\b(?:can|could|would|need|like|want|ask|if) {_ALL}\b(?! know)|from {_ALL}"
    rf"|(?<!to )(?<!with )(?<!tell )(?<!so )\b{_ALL}(?:{WILL}|,? please| to\b| have| gonna)"
    rf"|(?:^|^so |[,.] |and |please ){_ALL}(?:,| (?!is|was|has|knows|else)\w|[.?]?$)"
)
ASKS = re.compile(r"\b(?:(?:can|could|would|will|do|are) you|(?:if|chance|why don't) you|please)\b")
YOU = re.compile(
    rf"{ASKS.pattern}|\b(?:you{WILL}(?! (?:get|have|receive|hear|see|find) (?!to\b))|you to|for you"
    r"|(?:to|with|on) you[.,]|yours|your job|you (?:take|do|handle|own))"
)
SEVERAL = re.compile(r"\b(?:you (?:two|three|both|guys)|(?:two|both) of you|together)\b")
NOBODY = re.compile(
    r"\b(?:we|let's|some(?:one|body)|any(?:one|body)|who|volunteers?|he|she|they|needs|has to)\b"
)
CALLED = re.compile(
    r"(?:^|(?<=[,.?!]) |\b(?:so|and|okay|ok|then|now|right|hey|but|also|maybe) )"
    rf"(?P<who>{_SOME})(?:[,.?:]|$| (?:can|could|would|will|do|if) you| you| please)"
    r"|\byou,? (?P<after>@\d+)(?!')"
)
_OPENING = r"(?:(?:oh|well|so),? )?"
NODS = re.compile(rf"{_OPENING}(?:yes|yeah|yep|yup|ok|okay|alright|all right|right|fine|good)\b")
AGREES = re.compile(
    rf"{_OPENING}(?:\w+[,.] )?(?:sure|of course|no problem|no worries|absolutely"
    r"|certainly|definitely|got it|consider it|noted|understood|gladly|not at all|that works"
    r"|go on|happy to)\b"
)
TAKES = re.compile(
    r"\b(?:(?:^|(?<=[,.] )|(?<=i ))(?:will|can) do|(?:^|i'm |, )on it\b|that's me|^me[.,]"
    r"|mine\b|(?:give|assign)(?: \w+)? to me|i can\b(?!'t)|i will\b|(?:with|on) me\b"
    r"|i take|i got it|put me (?:on|down)"
    r"|i'll (?:do|take|handle|own|sort|get|pick|cover|look|have)\b|let me (?:do|take|handle))"
)
REFUSES = re.compile(
    r"^no\b(?! problem| worries)|\b(?:i can't|i cannot|i won't|not me|i don't have|rather not"
    r"|i'm (?:\w+ )?(?:away|off|out|swamped|afraid|on leave|on holiday|on vacation|not)\b)"
)
INTRODUCES = re.compile(r"\b(?:i'm|i am|my name(?: is|'s)|call me|this is) @(\d+)(?!')")
