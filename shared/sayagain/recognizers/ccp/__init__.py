from sayagain.recognizers.ccp.spotted import Recognizer, train
