"""Phase-free portraits, found wherever they lie in the cut."""

import numpy as np

from sayagain.arrays import Arrays, Floats, Ints, kernel
from sayagain.audio.spectrum import N_BANDS
from sayagain.features.cepstrum import log_steps, with_slope
from sayagain.features.frames import FLOOR, Frames
from sayagain.recognizers import templates
from sayagain.recognizers.base import Lesson, Scores
from sayagain.recognizers.dtw import MOVES, cost, judged, E
from sayagain.recognizers.matched import SOFTNESS, SPEECH_PRIOR, shrunk, squared_distances, whitener
from sayagain.recognizers.warping import Lanes
from sayagain.settings import Settings

ROOT = E('CR',0.075)
NS=E('CN',0.5); CW=E('CW',0.5); SS=E('CS',0.5)

def train(lesson: Lesson) -> Arrays:
    white = whitener(SPEECH_PRIOR)
    words = [[log_steps(take.clean)[take.word] for take in takes] for takes in lesson.takes]
    aligned = [templates.warped(takes, templates.most_average(takes), white) for takes in words]
    means = np.concatenate([takes.mean(axis=0) for takes in aligned])
    return {
        "sizes": np.array([takes.shape[1] for takes in aligned]),
        "standard": means,
        "covariance": shrunk(np.concatenate([templates.residuals(takes) for takes in aligned])),
    }

class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._lanes = Lanes(arrays["sizes"])
        level, slope = np.hsplit(arrays["standard"][self._lanes.rows], 2)
        self._speech = np.maximum(np.exp(level) - FLOOR, 0.02 * FLOOR) ** np.float32(1 / SOFTNESS)
        self._slope = slope.copy()
        self._cov = arrays["covariance"]

    def score(self, frames: Frames) -> Scores:
        from sayagain.recognizers.matched import _NOISE_PRIOR
        ln = with_slope(np.log(frames.noise + FLOOR)); n = ln.mean(0); n[32:]=0
        ncov = shrunk(ln-n,_NOISE_PRIOR,25); n=n[:32]+0.12*ln[:,:32].var(0)
        speech = self._speech*(np.arange(32)<frames.n_bands)
        total = speech + np.exp(n/SOFTNESS); g=speech/total
        y = np.exp(np.log(total)*(SOFTNESS*ROOT)); dy = g*self._slope*ROOT*y
        h = log_steps(frames.mel); x=np.exp(ROOT*h[:,:32]); dx=h[:,32:]*ROOT*x
        q = np.exp(ROOT*n)
        # auto
        a=np.tile(2*ROOT*(g*y*y)[::5],2); b=np.tile(2*ROOT*((1-g)*y*y)[::5],2)
        cov=(self._cov*(a.T@a)+0.8*ncov*(b.T@b))/len(a); s=np.float32(np.sqrt(np.trace(cov)/64))
        white=whitener(cov/s**2)/s
        X=np.hstack([x*x-q*q,2*x*dx])@white; Y=np.hstack([y*y-q*q,2*y*dy])@white
        d=squared_distances(X,Y); out=cost((X*X).sum(1))
        warp=self._lanes.warp(cost(d),out,MOVES)
        P=warp.paths(); k,t=np.nonzero(P>=0); c=P[k,t]
        w=np.tile(2*y[c],2)
        if E('CZ',0): w=w*(np.sqrt((y*y).mean())/np.sqrt((y*y).mean(1)))[c,None]
        diff=(w*np.hstack([x[t]-y[c],dx[t]-dy[c]]))@white
        dc=(diff*diff).sum(1)
        extra=np.bincount(k,cost(dc)-cost(d[t,c]),len(P))
        values=out.sum()-warp.totals-CW*extra
        m=k==values.argmax()
        return judged(values,t[m],dc[m])
